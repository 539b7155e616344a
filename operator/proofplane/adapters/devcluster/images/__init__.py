"""The images that the cluster runs, and how to build them without a registry."""
