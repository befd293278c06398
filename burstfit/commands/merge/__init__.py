"""`merge`: a whole run from its shards."""
