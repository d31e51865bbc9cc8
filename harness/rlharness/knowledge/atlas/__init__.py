"""The atlas: the measured table of which releases work together."""
