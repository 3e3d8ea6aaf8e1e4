package org.apache.iceberg.rest;

import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** LoopbackCatalog for Iceberg 1.11, whose servlet needs Jetty 12 and its ee10 packages. */
public final class LoopbackCatalogEe10 {
  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>();
    for (String argument : args) {
      String[] pair = argument.split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    var catalog = CatalogUtil.buildIcebergCatalog("reference", properties, new Configuration());
    var adapter = new RESTServerCatalogAdapter(new RESTCatalogServer.CatalogContext(catalog, properties));

    var handler = new ServletContextHandler();
    handler.addServlet(new ServletHolder(new RESTCatalogServlet(adapter)), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", 0));
    // Jetty 12 refuses %1F, which separates a namespace's levels, and %2F in a name.
    var http = server.getConnectors()[0].getConnectionFactory(HttpConnectionFactory.class);
    http.getHttpConfiguration().setUriCompliance(UriCompliance.UNSAFE);
    handler.getServletHandler().setDecodeAmbiguousURIs(true);
    server.setHandler(handler);
    server.start();
    System.out.println("Catalog ready on port " + server.getURI().getPort() + ".");

    System.in.readAllBytes();
    System.exit(0);
  }
}
