---
# The real kubelet under each installer's layout, and under the stand-in for k3s and RKE2.
{}
