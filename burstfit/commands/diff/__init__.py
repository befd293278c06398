"""`diff`: whether a gene's bursts differ between two conditions, A and B, in frequency or in size.

It always uses the telegraph model, because its hypotheses are statements about that model's three rates. The method,
in the order in which `run` takes the steps:

1. Read the conditions, from two tables or groups of one, and match their genes by name (`reading`, `conditions`).
   Find their replicates, and any cell types, for each of which the later steps are taken apart (`design`).
2. Put their size factors on one scale, so that deeper sequencing is not taken for larger bursts (`depth`, `ratios`).
   Learn what else makes counts vary within each condition and replicate (`noise`).
3. If there are many genes, learn the prior on a gene's rates from a sample of them (`rate_prior`). If there are
   replicates, learn how much they differ (`spread`).
4. For each gene alone (`gene`), sample the model in which every rate may differ, which gives the fold changes. Then
   compute the evidence for six hypotheses: no change, two causes of a change in frequency, two of a change in size, and
   both (`evidence`). `hypotheses` defines them and their priors, and `targets` presents them to the sampler. With
   replicates, their values (`replicate_values`) give the error in the difference between the pooled cells
   (`replicate_effects`), and both fold changes and evidence allow for it (`replicate_evidence`).
5. From all genes' evidence, learn how common each hypothesis is (empirical Bayes). That gives each gene its posterior
   probabilities, and from those its q-values and its call (`calls`). `results` makes the run's tables.

Only step 4 is costly, and it runs in workers. Every fold change is B over A. Where A is a control for several B, steps
1 to 3 and A's likelihood serve them all.
"""
