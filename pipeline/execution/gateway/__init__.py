"""`tidegauge gateway`: episodes that somebody else starts, recorded as their requests come."""
