"""The steps that join storage to the modelling code: train, promote, score and sum up."""
