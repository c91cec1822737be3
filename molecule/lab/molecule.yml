---
# The lab itself: it is sealed, its instruments notice damage, and it leaves nothing behind.
{}
