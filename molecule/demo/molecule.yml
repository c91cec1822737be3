---
# The demo: its recording is what the lab yields, and one repair mends all its faults.
{}
