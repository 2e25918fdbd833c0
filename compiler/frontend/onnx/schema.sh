#!/bin/sh
# Prints ONNX's schema, with the later fields that gpnpu needs if it is too old to have them.
set -eu
schema=$1

field() {
    if grep -q " $2 = $3;" "$schema"; then
        cat
    else
        sed "s/^message $1 {/& $4 $2 = $3;/"
    fi
}

field FunctionProto attribute_proto 11 'repeated AttributeProto' <"$schema" |
    field FunctionProto overload 13 'optional string' |
    field NodeProto overload 8 'optional string' |
    field NodeProto metadata_props 9 'repeated StringStringEntryProto'
