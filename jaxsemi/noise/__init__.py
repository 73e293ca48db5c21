"""Laws, jump processes and the Ornstein–Uhlenbeck–Lévy process."""
