import { readFileSync } from "node:fs";
import { fromBinary } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { beforeAll, expect, test } from "@jest/globals";
import { findEnvoy } from "../../processor/src/base/binaries.ts";
import { file_envoy_config_core_v3_base } from "../../processor/src/gen/envoy/config/core/v3/base_pb.ts";
import { file_envoy_service_ext_proc_v3_external_processor } from "../../processor/src/gen/envoy/service/ext_proc/v3/external_processor_pb.ts";
import { file_envoy_type_v3_http_status } from "../../processor/src/gen/envoy/type/v3/http_status_pb.ts";

let binary: Buffer;
beforeAll(async () => {
  binary = readFileSync(await findEnvoy());
});

/** The binary holds each file's descriptor verbatim. It starts with the name and package, and ends with the syntax. */
function envoysDescriptor({ name, package: packageName }) {
  const start = binary.indexOf(Buffer.from([0x0a, name.length, ...Buffer.from(name), 0x12, packageName.length]));
  const reader = new BinaryReader(binary.subarray(start));
  for (let field = 0; field !== FileDescriptorProtoSchema.field.syntax.number; ) {
    [field] = reader.tag();
    reader.skip(WireType.LengthDelimited);
  }
  return fromBinary(FileDescriptorProtoSchema, binary.subarray(start, start + reader.pos));
}

/** One line for each field, enum value and method, with all that matters on the wire. */
function declarations(scope): string[] {
  const { name, field = [], value = [], method = [], oneofDecl = [] } = scope;
  const inner = ["messageType", "nestedType", "enumType", "service"].flatMap((kind) => scope[kind] ?? []);
  const oneof = (f) => (Object.hasOwn(f, "oneofIndex") ? oneofDecl[f.oneofIndex].name : "");
  return [
    ...field.map((f) => [f.name, f.number, f.label, f.type, f.typeName, oneof(f)].join(" ")),
    ...value.map((v) => `${v.name} ${v.number}`),
    ...method.map((m) => [m.name, m.inputType, m.outputType, m.clientStreaming, m.serverStreaming].join(" ")),
    ...inner.flatMap(declarations),
  ].map((line) => `${name}.${line}`);
}

test.each(
  [
    file_envoy_service_ext_proc_v3_external_processor,
    file_envoy_config_core_v3_base,
    file_envoy_type_v3_http_status,
  ].map(({ proto }) => proto),
)("$name declares nothing that Envoy does not", (file) => {
  const [ours, envoys] = [declarations(file), declarations(envoysDescriptor(file))];
  expect(ours.length).toBeGreaterThan(1);
  expect(ours.filter((line) => !envoys.includes(line))).toEqual([]);
});
