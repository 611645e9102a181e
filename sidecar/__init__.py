"""The service around the Laya checkpoints."""
