"""Three models of flight delays, and three ways to combine them.

After Mike Mahoney, "Model averaging methods: how and why to build ensemble models" (2021).
The arrival times among the predictors determine the delay, so this is no forecast.
"""

import ensemble_formula as ef

ef.set_seed(123)
train, valid, test = ef.split(ef.datasets.flights(), [0.6, 0.2, 0.2])

linear = ef.lm("arr_delay ~ .", train)
print(linear.summary(scipen=10))

forest = ef.ranger("arr_delay ~ .", train)
print(forest.summary())

boosted = ef.lightgbm("arr_delay ~ .", train, nrounds=100)

members: dict[str, ef.Fit] = {"lm": linear, "ranger": forest, "lightgbm": boosted}
on_validation = ef.compare(members, valid)
print(f"\nValidation rows\n{on_validation[['rmse', 'std_error', 'rsq']]}\n")
ef.plot_predictions(members, valid, smooth=True).savefig("flights_validation.png")

fit_based = ef.average(members, valid, method="rmse")
print(fit_based.summary(digits=7))

model_based = ef.stack("arr_delay ~ lm * ranger * lightgbm", members, valid)
print(model_based.summary())

models = members | {
    "equal_weight": ef.average(members),
    "fit_based": fit_based,
    "model_based": model_based,
}
on_test = ef.compare(models, test)
print(f"\nTest rows\n{on_test[['rmse', 'std_error', 'rsq']]}")
ef.plot_predictions(models, test).savefig("flights_test.png")
