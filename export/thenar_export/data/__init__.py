"""From folders of photos to batches of training views."""
