"""A real node for the tests: kubelet and containerd in an emulated machine, beside the tests' control plane.

A kubelet changes kernel settings and cgroups, so it never runs on the host. `debian` fetches the parts, `machine` boots
them, and `node` joins the machine to a control plane and to `registry`, which serves what `images` and `buildah` make.
"""
