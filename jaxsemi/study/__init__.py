"""Monte Carlo studies of any model: cells, execution, summaries, gradients and tuning."""
