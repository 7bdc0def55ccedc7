"""Why a pod is stuck, and what would unstick it. No I/O, and no clock."""
