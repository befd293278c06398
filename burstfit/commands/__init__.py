"""A folder for each command, and what several commands share.

In each folder, `settings` declares the options, `run` takes them to a result, and `gene` holds what is done with one
gene, in whichever process gets it. `driver` is the loop over genes that all of them use.
"""
