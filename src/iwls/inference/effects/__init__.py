"""What a model says of its data columns: marginal effects, adjusted predictions and the like."""
