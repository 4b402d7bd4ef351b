"""Any rig or marker set becomes one canonical body."""
