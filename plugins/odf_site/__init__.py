"""`odf site`: every use case below a folder, each in processes of its own, behind one console."""
