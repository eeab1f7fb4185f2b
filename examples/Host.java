// Drives a Thenar worker: java examples/Host.java THENAR A B
// A real host would use its own JSON library, and keep the worker for many requests.

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

public class Host {
    public static void main(String[] arguments) throws IOException, InterruptedException {
        Process worker = new ProcessBuilder(arguments[0], "worker")
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        String reply;
        try (OutputStream requests = worker.getOutputStream();
                var replies = new BufferedReader(new InputStreamReader(worker.getInputStream(), UTF_8))) {
            String request = "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"match\", \"params\": "
                    + "{\"a\": " + image(arguments[1]) + ", \"b\": " + image(arguments[2]) + "}}\n";
            requests.write(request.getBytes(UTF_8));
            requests.flush();
            reply = String.valueOf(replies.readLine());
        }
        // The worker ends when its input does.
        worker.waitFor();
        Matcher score = Pattern.compile("\"result\": \\{\"score\": ([-+.e0-9]+)").matcher(reply);
        if (!score.find()) {
            System.err.println(reply);
            System.exit(1);
        }
        System.out.println("score " + score.group(1));
    }

    static String image(String path) throws IOException {
        byte[] bytes = Files.readAllBytes(Path.of(path));
        return "{\"bytes\": \"" + Base64.getEncoder().encodeToString(bytes) + "\"}";
    }
}
