"""The nodes that branch, loop, wait and call, for Python processes and BPMN alike.

`odf.core` has the steps that users write, and `odf.flow.steps` makes nodes of them. BPMN's elements extend these nodes.
"""
