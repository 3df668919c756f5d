--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    native-byte-order: little-endian
    clock-types:
      counter: {$c-type: uint64_t}
    data-stream-types:
      bench:
        $is-default: true
        $default-clock-type-name: counter
        event-record-types:
          queue_length:
            payload-field-type:
              class: structure
              members:
                - value: {field-type: {class: signed-integer, size: 64}}
