import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Takes brokers, a topic and a cluster, and submits gangs that are named after how they came. */
public class Producer {
    public static void main(String[] args) throws Exception {
        for (String codec : new String[] {"none", "gzip", "snappy", "lz4", "zstd"}) {
            try (var plain = open(args[0], "compression.type", codec, "acks", "all")) {
                submit(plain, args, codec + "-plain");
            }
            try (var atomic = open(args[0], "compression.type", codec, "transactional.id", args[2])) {
                atomic.initTransactions();
                atomic.beginTransaction();
                submit(atomic, args, codec + "-aborted");
                atomic.abortTransaction();
                atomic.beginTransaction();
                submit(atomic, args, codec + "-committed");
                atomic.commitTransaction();
            }
        }
    }

    static KafkaProducer<String, String> open(String brokers, String... more) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", brokers, "retry.backoff.ms", 10, more[0], more[1], more[2], more[3]);
        return new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
    }

    static void submit(KafkaProducer<String, String> producer, String[] args, String name)
            throws ExecutionException, InterruptedException {
        for (int n = 0; n < 3; n++) {
            String event = """
                {"type": "gang.submitted", "cluster": "%s", "gang": "%s-%d", "pool": "/nowhere",
                 "tasks": [{"requests": {"cpu": 1}}]}""".formatted(args[2], name, n);
            var sent = producer.send(new ProducerRecord<>(args[1], args[2], event));
            if (n == 2) sent.get();
        }
    }
}
