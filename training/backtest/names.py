"""The models in a backtest: their columns, and their names in prose."""

MAIN = "lstm"
LEARNED = ("logistic", "boosted_trees")
PROBABILITIES = (MAIN, *LEARNED)  # the other scores are percentiles
MODELS = (*PROBABILITIES, "value", "momentum", "low_volatility")
UNIVERSE = "universe"

TITLES = {
    MAIN: "LSTM",
    "logistic": "Logistic regression",
    "boosted_trees": "Boosted trees",
    "value": "Value",
    "momentum": "Momentum",
    "low_volatility": "Low volatility",
    UNIVERSE: "Equal-weighted universe",
}
