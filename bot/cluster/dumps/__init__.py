"""Reads dumps and manifests, in the forms in which people save them.

`load` finds the files and tells JSON from YAML. `stream` turns a file into plain UTF-8, and `json_dump` and `yaml_dump`
read objects from it a few at a time, so that a dump of a large cluster needs little memory. `yaml_values` holds
the limits on YAML.
"""
