"""The demo: an audit of a broken cluster, from a recording or live on the lab."""
