"""Reading tree models of flight delays: one small tree whole, and many through their effects."""

import ensemble_formula as ef

ef.set_seed(1)
flights, _ = ef.split(ef.datasets.flights(), [0.02, 0.98])
formula = "arr_delay ~ sched_dep_time + month + distance"

small = ef.tree(formula, flights, max_depth=2, min_bucket=100)
print(small.rules().round(1).to_string())
small.plot().savefig("tree.png", dpi=90)

bagged = ef.bagging(formula, flights, learner=ef.Tree(min_bucket=50))
effect = ef.partial_dependence(bagged, "sched_dep_time")
effect.plot().savefig("partial_dependence.png", dpi=80)
