/* The entries of a model's metadata in which wick lists the initializers that were parameters, and
 * the floating ones that were buffers. Each name is a line. */
#ifndef ONNX_FORMAT_ROLE_KEYS_H
#define ONNX_FORMAT_ROLE_KEYS_H

#define PARAMETERS_KEY "wick.parameters"
#define BUFFERS_KEY "wick.buffers"

#endif
