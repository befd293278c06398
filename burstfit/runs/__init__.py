"""Gene chunks, workers, shards, resume and the run folder. Workers import parts of this, so it stays empty."""
