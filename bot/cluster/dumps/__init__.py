"""Dumps and manifests, in the forms in which people save them."""
