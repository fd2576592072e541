"""Ways to turn a daytime picture into a night one."""
