"""`diff`: whether a gene's bursts differ between two conditions, A and B, in frequency or in size.

It always uses the telegraph model, because its hypotheses are statements about that model's three rates. The method,
in the order in which `run` takes the steps:

1. Read the conditions, from two tables or two groups of one, and match their genes by name (`reading`, `conditions`).
2. Put their size factors on one scale, so that deeper sequencing is not taken for larger bursts (`depth`,
   `ratios`).
3. If there are many genes, learn the prior on a gene's rates from a sample of them (`rate_prior`).
4. For each gene alone (`gene`), sample the model in which every rate may differ, which gives the fold changes. Then
   compute the evidence for six hypotheses: no change, two causes of a change in frequency, two of a change in size, and
   both (`evidence`). `hypotheses` defines them and their priors, and `targets` presents them to the sampler. The
   likelihood allows for outlying cells (`burstfit.likelihood.outliers`).
5. From all genes' evidence, learn how common each hypothesis is (empirical Bayes). That gives each gene its posterior
   probabilities, and from those its q-values and its call (`calls`).

Only step 4 is costly, and it runs in workers. Every fold change is B over A.
"""
