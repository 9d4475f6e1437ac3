"""What operators do, one module for each kind of action. They find their rows through `odf.app.queries`."""
