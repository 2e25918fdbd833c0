/* Calls that hold a device's lock. */
#ifndef NPU_DEVICE_CALL_H
#define NPU_DEVICE_CALL_H

#include "device/device.h"

/* As npu_api_call, with the lock held. Fails if the device is closed. */
gpnpu_status npu_device_call(gpnpu_device *device, npu_api_body *body, void *user,
                             gpnpu_error *err);

/* The same for a body that makes a counted object, whose new reference is returned. */
typedef void *npu_device_maker(npu_scope *scope, const void *arguments);
void *npu_device_make(gpnpu_status *status, gpnpu_device *device, npu_device_maker *body,
                      const void *arguments, gpnpu_error *err);

#endif
