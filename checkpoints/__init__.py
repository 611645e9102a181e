"""What a Laya checkpoint is: its files, its token rows, its network and its decoding."""
