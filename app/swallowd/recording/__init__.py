"""Making labelled recordings at a site, and correcting them."""
