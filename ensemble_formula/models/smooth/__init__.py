"""The default ensemble's penalised, additive and neural members."""
