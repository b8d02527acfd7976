/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Short ways to add members to a JSON object. */
#pragma once

#include <json.h>

static inline void json_set_number(struct json_object *object, const char *name, uint64_t number)
{
    json_object_object_add(object, name, json_object_new_uint64(number));
}

static inline void json_set_text(struct json_object *object, const char *name, const char *text)
{
    json_object_object_add(object, name, json_object_new_string(text));
}

/* Returns the new array. */
static inline struct json_object *json_set_array(struct json_object *object, const char *name)
{
    struct json_object *array = json_object_new_array();

    json_object_object_add(object, name, array);
    return array;
}

/* Adds an object to an array, and returns it. */
static inline struct json_object *json_push_object(struct json_object *array)
{
    struct json_object *object = json_object_new_object();

    json_object_array_add(array, object);
    return object;
}
