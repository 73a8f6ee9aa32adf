"""Reading and writing data. Nothing is imported here, so that predicting loads only what its file needs."""
