"""The programs that pods wait for, such as the network plugin or a storage driver: which is which, and is it well?

Nothing in the API says what a pod does, so they are recognised by their names and images. `known` has the tables.
"""
