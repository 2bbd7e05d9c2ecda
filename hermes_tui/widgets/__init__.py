"""The parts that screens are made of. Messages go up, state comes down."""
