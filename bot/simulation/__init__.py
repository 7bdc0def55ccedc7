"""What would happen to many pods at once.

`scheduling` answers for one pod. Here `cluster` holds a cluster in which pods come and go, `controllers` takes each
controller's steps in it, and `rollout` follows those to the end. A `DesiredWorkload` says what the controller wants:
it comes from a manifest (`manifests`), or from a workload that runs already (`running`). Fixes and `fit` are judged
here.
"""
