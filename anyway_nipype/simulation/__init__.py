"""The paper's scenarios, their scores and simulated BIDS data sets."""
