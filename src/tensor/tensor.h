/* Working with the GnawTensor of gnaw.h. */
#pragma once

#include "tensor/dtype.h"

/* How many numbers a loop converts at once. Several such blocks fit in the L1 cache. */
enum { GNAW_BLOCK = 512 };

int64_t gnaw_tensor_count(const GnawTensor *tensor);

/* Sets row-major strides. */
void gnaw_tensor_pack(GnawTensor *tensor);
bool gnaw_tensor_is_packed(const GnawTensor *tensor);

/* Bytes from the first element to the end of the last. -1 if a size is negative, a stride that matters is, or
 * the span or the count overflows: check that once, and the other functions are safe on the tensor. */
int64_t gnaw_tensor_span(const GnawTensor *tensor);

/* The same memory as real numbers: a complex tensor gains a last axis of two. */
GnawTensor gnaw_tensor_as_real(const GnawTensor *tensor);

/* Permutes `tensor` by the order in which the axes of `guide`, which has the same rank, lie in memory. */
GnawTensor gnaw_tensor_in_order_of(const GnawTensor *tensor, const GnawTensor *guide);

/* The address of the element with this row-major position. */
const void *gnaw_tensor_at(const GnawTensor *tensor, int64_t position);

/* Converts `count` elements of a real tensor, in row-major order from position `start`. */
void gnaw_tensor_read(const GnawTensor *tensor, int64_t start, int64_t count, double *to);

/* The elements' bytes in row-major order, in new memory. */
GBytes *gnaw_tensor_gather(const GnawTensor *tensor);

/* Appends "float32[2, 3]". */
void gnaw_tensor_append_type(GString *text, const GnawTensor *tensor);

/* Appends one element as a Python expression, with the fewest digits that give the same value back. */
void gnaw_tensor_append_element(GString *text, const GnawDtype *dtype, const void *element);

/* Appends a number likewise; `epsilon` is that of the type it will be stored in. */
void gnaw_tensor_append_float(GString *text, double value, double epsilon);
