"""Made-up labelled streams, as varied as they can be made, for training the prior."""
