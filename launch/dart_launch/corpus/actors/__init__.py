"""The Ray actors of a bulk job, and the driver's handles on them."""
