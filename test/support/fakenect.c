/* Preloaded before fakenect. It lets fakenect accept any mode, logs what the driver asks of the
 * device to $FAKENECT_PATH/calls, and simulates an unplug while $FAKENECT_PATH/unplugged exists.
 * With $FAKENECT_PATH/no_firmware it fails to open if the motor is selected, as libfreenect 0.6 and
 * later do for models 1473 and 1517. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libfreenect.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *get_dump_path(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("FAKENECT_PATH"), name);
    return path;
}

static int log_call(const char *call, double value) {
    FILE *file = fopen(get_dump_path("calls"), "a");
    fprintf(file, "%s %g\n", call, value);
    return fclose(file);
}

static int is_unplugged(void) { return access(get_dump_path("unplugged"), F_OK) == 0; }

static freenect_frame_mode create_mode(int format, int height) {
    return (freenect_frame_mode){.dummy = format, .width = 640, .height = height, .is_valid = 1};
}

static freenect_frame_mode video_mode;
static freenect_context *selected_context;
static freenect_device_flags selected_subdevices;

void freenect_select_subdevices(freenect_context *c, freenect_device_flags subdevices) {
    selected_context = c;
    selected_subdevices = subdevices;
}

freenect_frame_mode freenect_find_depth_mode(freenect_resolution r, freenect_depth_format f) { return create_mode(f, 480); }
freenect_frame_mode freenect_find_video_mode(freenect_resolution r, freenect_video_format f) {
    return create_mode(f, f == FREENECT_VIDEO_IR_8BIT ? 488 : 480);
}
freenect_frame_mode freenect_get_current_video_mode(freenect_device *d) { return video_mode; }
int freenect_set_video_mode(freenect_device *d, freenect_frame_mode m) { video_mode = m; return 0; }
int freenect_set_depth_mode(freenect_device *d, freenect_frame_mode m) { return log_call("depth_mode", m.dummy); }
int freenect_set_tilt_degs(freenect_device *d, double angle) { return log_call("tilt", angle); }
int freenect_set_led(freenect_device *d, freenect_led_options led) { return log_call("led", led); }
int freenect_close_device(freenect_device *d) { return log_call("close", 0); }

int freenect_open_device(freenect_context *c, freenect_device **d, int index) {
    int (*next)(freenect_context *, freenect_device **, int) = dlsym(RTLD_NEXT, "freenect_open_device");
    int lacks_firmware = access(get_dump_path("no_firmware"), F_OK) == 0;
    if (c != selected_context || (lacks_firmware && selected_subdevices != FREENECT_DEVICE_CAMERA))
        return -1;
    return is_unplugged() || log_call("open", index) ? -1 : next(c, d, index);
}

int freenect_process_events(freenect_context *c) {
    int (*next)(freenect_context *) = dlsym(RTLD_NEXT, "freenect_process_events");
    return is_unplugged() ? -1 : next(c);
}
