"""The telegraph model's fast paths: its steady state, gradients and time courses.

A promoter turns ON at the rate kon and OFF at the rate koff. While it is ON it makes mRNA at the rate ksyn, and each
molecule decays at the rate 1, so all rates are per mRNA lifetime (Peccoud and Ycart 1995). A cell's size factor
multiplies ksyn. The solvers take *log rates*: the logs of kon, of the burst size ksyn / koff, and of koff, in that
order.

| To get | Read | Which rests on |
|---|---|---|
| The steady state, for many draws | `recursion` | |
| The same with gradients, for NUTS | `tangent` | `jets`, `tangent_copies`, `tails`, `stack` |
| The same in JAX | `tridiagonal` | `truncation`, `tridiagonal_copies`, `tails`, `stack` |
| A time course | `transient` | `activity`, `hypergeometric`, `quadrature` |
| Random counts, moments and a bound on the count | `promoter` | `rates` |

Start with `recursion`, which `fit` uses by default.
"""
