"""What runs beside the service: measuring, learning, calibrating and their reports."""
