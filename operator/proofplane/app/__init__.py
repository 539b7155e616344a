"""The processes that run in the operator's pod."""
