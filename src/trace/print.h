/* A trace and its findings as text for people. */
#pragma once

#include "tensor/tensor.h"
#include "trace/trace.h"

/* Each launch with its ops, model lines and tensors. */
void gnaw_trace_append_table(GString *text, const GnawTrace *trace);

/* One line for each of a launch's tensors in `phase`, "before" or "after". */
void gnaw_trace_append_tensors(GString *text, const json_t *tensors, const char *phase);

/* The findings of gnaw_trace_summarise, each with its kernel's ops and model lines. */
void gnaw_trace_append_findings(GString *text, const json_t *summary);

/* One sentence on the kernel that a "blame" names. */
void gnaw_trace_append_verdict(GString *text, const json_t *blame);

/* "launch 3, cpp_fused_add_0", for what gnaw_trace_name_launch gives. */
void gnaw_trace_append_launch(GString *text, const json_t *named);

/* Indented lines: the ops' targets, then the model's lines. */
void gnaw_trace_append_ops(GString *text, const json_t *ops);

/* A string, a number or an array of them, without quotes. */
void gnaw_trace_append_plain(GString *text, const json_t *value);
void gnaw_trace_append_element(GString *text, const GnawTensor *tensor, int64_t position);
