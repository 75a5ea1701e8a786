// llama.cpp's own converter needs PyTorch, which is many times the size of the model. This one knows just enough for
// SmolLM2: Llama's architecture, bfloat16 weights and a byte-pair vocabulary.

interface Checkpoint {
  config: Record<string, number>;
  tokenizer: {
    model: { vocab: Record<string, number>; merges: string[] };
    added_tokens: { id: number }[];
  };
  chatTemplate: string;
  safetensors: Buffer;
}

const VALUE = { uint32: 4, int32: 5, float32: 6, string: 8, array: 9 };
const TOKEN = { normal: 1, control: 3 };
const FLOAT32_TENSOR = 0;
const ALIGNMENT = 32;

const RENAMED = Object.entries({
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  "model.layers": "blk",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
});

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const str = (text: string) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);

const integer = (value: number) => [u32(VALUE.uint32), u32(value)];
const float = (value: number) => [u32(VALUE.float32), Buffer.from(Float32Array.of(value).buffer)];
const string = (text: string) => [u32(VALUE.string), str(text)];
const list = (type: number, items: Buffer[]) => [u32(VALUE.array), u32(type), u64(items.length), Buffer.concat(items)];

export function llamaToGguf(checkpoint: Checkpoint): Buffer[] {
  const metadata = Object.entries(metadataOf(checkpoint));
  const tensors = tensorsOf(checkpoint);
  const head = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(metadata.length)];
  for (const [key, value] of metadata) head.push(str(key), ...value);
  let offset = 0;
  for (const { name, shape, data } of tensors) {
    head.push(str(name), u32(shape.length), ...shape.toReversed().map(u64), u32(FLOAT32_TENSOR), u64(offset));
    offset += data.length;
  }
  const header = Buffer.concat(head);
  return [header, Buffer.alloc(-header.length & (ALIGNMENT - 1)), ...tensors.map(({ data }) => data)];
}

function metadataOf({ config, tokenizer, chatTemplate }: Checkpoint): Record<string, Buffer[]> {
  const tokens = Object.entries(tokenizer.model.vocab).sort(([, a], [, b]) => a - b);
  const special = new Set(tokenizer.added_tokens.map(({ id }) => id));
  const kinds = tokens.map(([, id]) => u32(special.has(id) ? TOKEN.control : TOKEN.normal));
  const texts = tokens.map(([text]) => str(text));
  return {
    "general.architecture": string("llama"),
    "llama.context_length": integer(config.max_position_embeddings),
    "llama.embedding_length": integer(config.hidden_size),
    "llama.feed_forward_length": integer(config.intermediate_size),
    "llama.block_count": integer(config.num_hidden_layers),
    "llama.attention.head_count": integer(config.num_attention_heads),
    "llama.attention.head_count_kv": integer(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": float(config.rms_norm_eps),
    "llama.rope.freq_base": float(config.rope_theta),
    "tokenizer.ggml.model": string("gpt2"),
    "tokenizer.ggml.pre": string("smollm"),
    "tokenizer.ggml.tokens": list(VALUE.string, texts),
    "tokenizer.ggml.token_type": list(VALUE.int32, kinds),
    "tokenizer.ggml.merges": list(VALUE.string, tokenizer.model.merges.map(str)),
    "tokenizer.ggml.bos_token_id": integer(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": integer(config.eos_token_id),
    "tokenizer.chat_template": string(chatTemplate),
  };
}

function tensorsOf({ config, safetensors }: Checkpoint) {
  const dataStart = 8 + Number(safetensors.readBigUInt64LE());
  const { __metadata__, ...index } = JSON.parse(safetensors.toString("utf8", 8, dataStart));
  const headSize = config.hidden_size / config.num_attention_heads;
  // Rotary embeddings pair a head's two halves in the checkpoint, but neighbouring rows in llama.cpp.
  const interleaved = (row: number) => row - (row % headSize) + ((row % headSize) >> 1) + ((row % 2) * headSize) / 2;

  return Object.keys(index).map((key) => {
    const { dtype, shape, data_offsets: offsets } = index[key];
    if (dtype !== "BF16") throw new Error(`${key} is ${dtype}, and only BF16 can be converted`);
    const name = RENAMED.reduce((text, [from, to]) => text.replace(from, to), key);
    const [rows, columns = 1] = shape;
    const rotary = /attn_[qk]/.test(name);
    const floats = new Uint32Array(rows * columns);
    const source = new Uint16Array(
      Uint8Array.from(safetensors.subarray(dataStart + offsets[0], dataStart + offsets[1])).buffer,
    );
    for (let row = 0; row < rows; row++) {
      const from = (rotary ? interleaved(row) : row) * columns;
      // A bfloat16 is the upper half of a float32.
      for (let column = 0; column < columns; column++) floats[row * columns + column] = source[from + column] << 16;
    }
    return { name, shape: shape as number[], data: Buffer.from(floats.buffer) };
  });
}
