"""What the cluster's components have reported about a pod.

The scheduler, the autoscalers and the kubelet report through conditions and events, in words that differ from release
to release. These modules read those words into causes and figures. They judge nothing: a report may be out of date.
"""
