"""The experiments of the two papers that dupstream builds on, on made-up data: theirs is not public."""
