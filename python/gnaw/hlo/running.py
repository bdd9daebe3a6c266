from gnaw.export.running import compile_graph as compile_graph
