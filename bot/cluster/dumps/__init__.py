"""Reads dumps and manifests, in the forms in which people and support tools save them.

`load` makes a cluster of what `files` finds in files, folders and, through `archive`, tar archives. `layouts` knows
what a path in these tells, and `coverage` which kinds and namespaces they hold in full.

`stream` turns a file into plain UTF-8, `container_logs` takes the logs out of it, and `parse` tells JSON from YAML.
`json_dump` and `yaml_dump` read objects a few at a time, so that a dump of a large cluster needs little memory.
"""
